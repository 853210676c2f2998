"""What a person sees, masked and escaped, for any channel to draw."""
