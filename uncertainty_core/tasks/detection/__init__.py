"""How far to trust a frozen detector's boxes: an evidential meta-model, with CLEAR on top."""
