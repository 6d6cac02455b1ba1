"""Rules on mistakes in an analysis, one file a family. See docs/review-rules.md."""
