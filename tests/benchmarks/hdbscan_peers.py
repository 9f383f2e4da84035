"""python hdbscan_peers.py COORDINATES.npy...

Print the least seconds that `hdbscan-rs` and `quitefastmst` take on any of the arrays. It runs in
the peers' own environment.
"""

import sys
import timeit
from functools import partial

import hdbscan_rs
import numpy as np
import quitefastmst

arrays = [*map(np.load, sys.argv[1:])]
for run_peer in (
    hdbscan_rs.HDBSCAN(min_cluster_size=50, min_samples=20).fit_predict,
    partial(quitefastmst.mst_euclid, M=19),  # It does not count the point itself.
):
    print(min(timeit.timeit(partial(run_peer, array), number=1) for array in arrays))
