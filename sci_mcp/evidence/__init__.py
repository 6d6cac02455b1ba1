"""What a result may claim: source checks, claims, the plan and review."""
