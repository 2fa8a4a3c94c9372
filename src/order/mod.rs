//! Graphs in, permutations out.
