"""Files to pictures, and pictures to the frames that a model sees."""
