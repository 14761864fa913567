"""Reach a node through nothing but one command's standard streams, with nothing installed or shared there."""
