"""What passes between input, the engine and storage: the events of rounds, and their replay."""
