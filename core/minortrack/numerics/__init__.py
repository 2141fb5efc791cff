"""What every kernel is built from: compilation, vector registers and dense linear algebra."""
