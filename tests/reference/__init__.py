"""An independent PyTorch computation of what the engine should give."""
