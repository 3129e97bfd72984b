"""A person's outline of a lesion, on its scan's grid."""
