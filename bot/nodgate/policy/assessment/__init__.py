"""What a call does where it runs, and what follows from that for its verdict and its grants."""
