"""The running statistics that the blend and the stages learn with. None depends on the units."""
