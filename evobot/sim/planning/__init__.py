"""The planner behind the `path` sensor: an occupancy grid, A* search, and waypoint selection.

The `.py` export embeds the source of `data`, `costs`, `mapping`, `search` and `guidance`. So those modules use
only `math`, NumPy for allocation, each other, `NativeStruct` and the two decorators, with syntax that Python 3.10
accepts. They index an array with one integer at a time, which lets the export substitute memoryviews for the arrays.

Arguments are in centimetres and radians. Internally, positions are in cells: the centre of the cell with index
`row * column_count + column` is at (column, row).
"""
