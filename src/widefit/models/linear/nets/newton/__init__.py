"""The elastic net under any likelihood.

`generalised` and `ridge` pose it, and `solver` hands one fold's batches to the kernel in `iteration`. That is made of
`active_set` and `line_search`, which work on `state` and, through `columns`, on the working set's `table`.
"""
