"""Remote Swarm: agents on other machines, coordinating through one Runtime."""
