"""MRI cases: what a model makes of one, the reviews of it, and its exports."""
