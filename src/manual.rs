//! Runs the programs of the README and the guide as doctests. A new page with a program needs an item here.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/guide/accuracy.md")]
struct Accuracy;

#[doc = include_str!("../docs/guide/circuits.md")]
struct Circuits;

#[doc = include_str!("../docs/guide/cusolver.md")]
struct Cusolver;

#[doc = include_str!("../docs/guide/factors.md")]
struct Factors;

#[doc = include_str!("../docs/guide/finite-elements.md")]
struct FiniteElements;

#[doc = include_str!("../docs/guide/gpu-interop.md")]
struct GpuInterop;

#[doc = include_str!("../docs/guide/installing.md")]
struct Installing;

#[doc = include_str!("../docs/guide/large.md")]
struct Large;

#[doc = include_str!("../docs/guide/least-squares.md")]
struct LeastSquares;

#[doc = include_str!("../docs/guide/library.md")]
struct Library;

#[doc = include_str!("../docs/guide/moving.md")]
struct Moving;

#[doc = include_str!("../docs/guide/optimizers.md")]
struct Optimizers;

#[doc = include_str!("../docs/guide/resources.md")]
struct Resources;

#[doc = include_str!("../docs/guide/singular.md")]
struct Singular;
