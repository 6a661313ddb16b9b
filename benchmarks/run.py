"""Prints the tables of speed and memory in docs/performance.md. Requires Linux and an idle machine."""

import against_peers
import commands
import cores
import groups
import scaling
import throughput

if __name__ == "__main__":
    for benchmark in (against_peers, throughput, groups, scaling, commands, cores):
        benchmark.main()
