"""The public interface, which ``uncertainty_core`` hands out lazily."""
