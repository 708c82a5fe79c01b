"""The arguments and configuration of each kernel, by file."""

import numpy as np
from conformance.corpus.launches import Launch, Result
from conformance.draws import Draws

WORDS = Draws("words", 256).bits(32).astype(np.uint32)
DOUBLES = Draws("reals", 256).between(-1, 1)
FLOATS = DOUBLES.astype(np.float32)
WORDS_OUT = Result("uint32", 256)


def on_words(*names, **configuration):
    """Kernels that take 256 words, and give up to as many."""
    return [Launch(name, WORDS, WORDS_OUT, **configuration) for name in names]


def close(dtype, size):
    return Result(dtype, size, is_exact=False)


MEMORY = [
    *on_words("follow_initialisers", "sort_local_array", "mix_address_spaces", "copy_bytes"),
    *on_words("read_constants", variables={"key": WORDS[:8]}),
    *on_words("move_vectors", grid=1, block=64),
    Launch("transpose", FLOATS, Result("float32", 252), 7, 36, grid=(3, 1), block=(16, 16)),
    Launch(
        "multiply_matrices",
        DOUBLES,
        DOUBLES[::-1].copy(),
        Result("float64", 256),
        16,
        grid=(2, 2),
        block=(8, 8),
    ),
    # More than the 48 KiB that a kernel gets without asking.
    Launch("carve_dynamic_memory", WORDS, WORDS_OUT, 6000, shared=60000),
    Launch(
        "pass_small_arguments",
        WORDS,
        Result("int64", 256),
        (-3, 2.5, (1, 20, 300, 4000, 65535), True),
        -128,
        -300,
        -(2**40),
    ),
    Launch("index_three_dimensions", Result("uint32", 12 * 105), grid=(2, 3, 2), block=(5, 7, 3)),
]
CONTROL = [
    *on_words("count_collatz_steps", "leave_nested_loops", "interpret_program"),
    *on_words("sort_bitonic", "exit_before_barrier"),
    *on_words("vote_at_barriers", block=100),
    *on_words("hand_over_between_warps", grid=1, block=64),
    Launch("scan_largest_block", WORDS, Result("uint32", 1024), grid=1, block=1024),
]
INTEGERS = on_words(
    "use_bit_intrinsics", "use_packed_intrinsics", "divide_every_width", "raise_modulo_prime"
)
WARPS = [
    *on_words("shuffle_every_way", "compact_by_ballot", "reduce_within_matches"),
    *on_words("shuffle_across_branches", "drop_out_of_loop", "exchange_through_shared_memory"),
    *on_words("reduce_with_the_prelude"),
    *on_words("vote_in_partial_warp", grid=3, block=75),
    Launch("sum_doubles_by_shuffles", DOUBLES, Result("float64", 8)),
]
ATOMICS = [
    *on_words("build_histogram", "update_integers", "multiply_by_swapping", grid=4, block=64),
    *on_words("count_under_spin_lock", "finish_in_last_block", grid=4, block=64),
    *on_words("pass_message_down"),
    *on_words("chain_blocks", grid=40, block=32),
    Launch("add_floats", WORDS, Result("float32", 1), Result("float64", 4)),
]
CALLS = [
    *on_words("recurse", "recurse_mutually", "call_through_pointers", "call_virtual_functions"),
    *on_words("pass_structures", "synchronize_inside_call"),
]
RUNTIME = [
    Launch("print_integers", WORDS, block=20),
    Launch("print_floats_and_text", DOUBLES, block=14),
    *on_words("build_linked_lists", "share_an_allocation"),
    Launch("exhaust_the_heap", Result("uint32", 1), grid=1, block=1),
]
NUMERICS = [
    Launch("attract_bodies", FLOATS, close("float32", 192), 64, block=32, shared=512),
    Launch("take_softmax", FLOATS, close("float32", 128), block=64),
    Launch("swing_pendulums", DOUBLES, close("float64", 64), block=32),
    Launch("transform_fourier", DOUBLES, close("float64", 64), grid=1, block=32),
    Launch("iterate_logistic_map", FLOATS, Result("float32", 256)),
]
HALF = [
    Launch("compute_with_halves", FLOATS, Result("float16", 1024)),
    Launch("compute_with_bfloats", FLOATS, Result("float32", 512)),
    Launch("call_half_functions", FLOATS, close("float16", 12 * 40), grid=1, block=40),
    Launch("add_halves_atomically", WORDS, Result("float16", 6)),
]
GROUPS = [
    *on_words("work_in_tiles", "work_in_partitions", "work_in_pairs_of_warps"),
    *on_words("count_with_coalesced_threads"),
]
GRID = on_words("synchronize_grid", cooperative=True)
CUB = [
    *on_words("reduce_block"),
    *on_words("scan_block", grid=1, block=64),
    Launch("sort_block", FLOATS, Result("float32", 256), WORDS_OUT, grid=1, block=64),
]
CURAND = [
    Launch("draw_integers", WORDS_OUT, grid=1, block=32),
    Launch("draw_reals", close("float32", 128), close("float64", 128), grid=1, block=64),
]
