"""Every use of Numba's, LLVM's, PyTensor's and nutpie's internals."""
