"""Everything that Doubtmap can show of an image, each as a request that can be stored."""
