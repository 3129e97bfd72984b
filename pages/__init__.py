"""The pages of the app: layout and wording, no mathematics."""
