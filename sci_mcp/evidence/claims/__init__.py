"""What a report says, and the evidence that each of its numbers is bound to."""
