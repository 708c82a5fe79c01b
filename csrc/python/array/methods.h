/* The array's methods that gpukern/_array/_numpy/_methods.py makes of NumPy's functions. */
#ifndef GK_METHODS_H
#define GK_METHODS_H

/* The name, the parameters and the summary. */
#define GK_NUMPY_METHODS(X)                                                                        \
    X(clip, "min=None, max=None, out=None, *, stream=None",                                        \
      "The elements limited to an interval.")                                                      \
    X(cumprod, "axis=None, dtype=None, out=None, *, stream=None", "The running product.")          \
    X(cumsum, "axis=None, dtype=None, out=None, *, stream=None", "The running sum.")               \
    X(diagonal, "offset=0, axis1=0, axis2=1", "A read-only view of a diagonal.")                   \
    X(dot, "b, out=None, *, stream=None", "The product, as numpy.dot gives it.")                   \
    X(flatten, "order='C', *, stream=None", "A flat copy.")                                        \
    X(nonzero, "*, stream=None", "Wait, and return the indices of what is not zero, by axis.")     \
    X(ravel, "order='C', *, stream=None",                                                          \
      "The elements, flat and contiguous: a view if they are so already.")                         \
    X(repeat, "repeats, axis=None, *, stream=None", "Each element repeated.")                      \
    X(round, "decimals=0, out=None, *, stream=None", "The elements rounded, with ties to even.")   \
    X(squeeze, "axis=None", "A view without dimensions of extent 1.")                              \
    X(std, "axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, stream=None",              \
      "The standard deviation.")                                                                   \
    X(swapaxes, "axis1, axis2", "A view with two axes exchanged.")                                 \
    X(take, "indices, axis=None, out=None, mode='raise', *, stream=None",                          \
      "The elements at these indices.")                                                            \
    X(tolist, "*, stream=None", "Wait, and return the elements as nested lists.")                  \
    X(trace, "offset=0, axis1=0, axis2=1, dtype=None, out=None, *, stream=None",                   \
      "The sum along a diagonal.")                                                                 \
    X(transpose, "*axes", "A view with the axes in this order, or reversed.")                      \
    X(var, "axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, stream=None",              \
      "The variance.")

#endif
