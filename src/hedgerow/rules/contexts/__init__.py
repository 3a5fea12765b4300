"""Lets any rule trust other experts in other contexts."""
