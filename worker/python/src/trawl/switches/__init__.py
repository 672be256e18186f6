"""Makes an unchanged program faster: precision, compilation, memory layout and fused optimizers."""
