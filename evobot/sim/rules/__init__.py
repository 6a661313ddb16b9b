"""A world's rules in the compiled step: variables, sums, terminations, restarts, `when`, formula sensors and queries.

`bytecode.py` compiles their formulas to instructions. Bytecode is data, so editing a formula needs no JIT compilation.
`machine.py` executes instructions, `values.py` loads their operands, and `phases.py` applies their results.
"""
