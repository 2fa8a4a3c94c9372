//! Names as text, defaults, constants and the kinds of errors. The wording of messages is free to change.

use std::fmt::{Debug, Display};
use std::io;
use std::str::FromStr;

use sparsefront::market::Field;
use sparsefront::{BatchReport, Complex32, Complex64, Device, Element, Engine, Error, ErrorKind, MAX_SIZE, MatrixType};
use sparsefront::{Memory, Method, Operation, Ordering, Report, Route, Rungs, Solved};

use super::{Outcome, Test};

pub fn tests() -> Vec<Test> {
    tests![parsed, displayed, defaults, constants, errors]
}

fn round_trip<T: FromStr<Err = Error> + Display + Debug + PartialEq>(names: &[(T, &str)]) -> Outcome {
    for (value, name) in names {
        assert_eq!((&name.parse::<T>()?, value.to_string().as_str()), (value, *name));
    }
    assert_eq!("no such name".parse::<T>().unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}

fn parsed() -> Outcome {
    assert_eq!("cuda".parse::<Device>()?, Device::Cuda(0));
    round_trip(&[(Device::Auto, "auto"), (Device::Cpu, "cpu"), (Device::Cuda(3), "cuda:3")])?;
    round_trip(&[(Engine::Native, "native"), (Engine::Cusolver, "cusolver")])?;
    round_trip(&[(Route::Auto, "auto"), (Route::Fronts, "fronts"), (Route::LeftLooking, "left-looking")])?;
    round_trip(&[
        (Method::Auto, "auto"),
        (Method::Cholesky, "cholesky"),
        (Method::Ldl, "ldl"),
        (Method::Lu, "lu"),
        (Method::Qr, "qr"),
    ])
}

/// These names are values in the command's JSON too.
fn displayed() -> Outcome {
    let orderings = [Ordering::Auto, Ordering::MinimumDegree, Ordering::NestedDissection, Ordering::Natural];
    assert_eq!(orderings.map(|it| it.to_string()), ["auto", "minimum degree", "nested dissection", "natural"]);
    assert_eq!(Ordering::Given(vec![0]).to_string(), "given");
    let fields = [Field::Real, Field::Integer, Field::Complex, Field::Pattern];
    assert_eq!(fields.map(|it| it.to_string()), ["real", "integer", "complex", "pattern"]);

    let mut rungs = Rungs::default();
    assert_eq!(rungs.names().count(), 0);
    (rungs.scaling, rungs.matching, rungs.perturbation) = (true, true, true);
    (rungs.refinement, rungs.double_precision, rungs.fgmres) = (true, true, true);
    (rungs.rematching, rungs.threshold_pivoting, rungs.column_pivoting) = (true, true, true);
    let mut names: Vec<_> = rungs.names().collect();
    names.sort_unstable();
    assert_eq!(
        names.join(" "),
        "column_pivoting double_precision fgmres matching perturbation refinement rematching scaling threshold_pivoting"
    );
    Ok(())
}

fn defaults() -> Outcome {
    assert_eq!((Device::default(), Method::default(), Route::default()), (Device::Auto, Method::Auto, Route::Auto));
    assert_eq!((Engine::default(), MatrixType::default()), (Engine::Native, MatrixType::Unknown));
    assert_eq!((Operation::default(), Ordering::default()), (Operation::Plain, Ordering::Auto));
    assert_eq!((Report::default().backward_error, Solved::default().backward_error), (None, None));
    assert_eq!((Report::default().factorizations, BatchReport::default().instances), (0, 0));
    Ok(())
}

fn constants() -> Outcome {
    fn of<T: Element>() -> (bool, f64, Complex64) {
        (T::IS_COMPLEX, T::EPSILON, T::from_complex(Complex64::new(1.0, 2.0)).to_complex())
    }
    let (single, real, complex) = (f64::from(f32::EPSILON), Complex64::new(1.0, 0.0), Complex64::new(1.0, 2.0));
    assert_eq!([of::<f32>(), of::<f64>()], [(false, single, real), (false, f64::EPSILON, real)]);
    assert_eq!([of::<Complex32>(), of::<Complex64>()], [(true, single, complex), (true, f64::EPSILON, complex)]);
    // A limit may rise.
    assert!(MAX_SIZE >= i32::MAX as usize);
    Ok(())
}

/// Every variant that a caller can build.
fn errors() -> Outcome {
    let cause = || Box::new(Error::Singular { unknown: 0 });
    let input = vec![
        Error::Invalid("a rule".into()),
        Error::Length { what: "values", expected: 1, found: 2 },
        Error::TooLarge { what: "rows", size: 2, limit: 1 },
        Error::BothTriangles { row: 1, col: 0 },
        Error::NotSquare { rows: 1, cols: 2 },
        Error::NotFinite { operand: "matrix", row: 0, col: 0 },
        Error::from(io::Error::from(io::ErrorKind::NotFound)),
    ];
    let numerical = vec![
        Error::NotSymmetric { row: 1, col: 0 },
        Error::NotPositiveDefinite { col: 0 },
        Error::StructurallySingular { unknown: 0 },
        Error::Singular { unknown: 0 },
        Error::NeedsCpu { unknown: 0 },
        Error::RankNeedsCpu,
        Error::RankUnclear { rank: 1 },
        Error::OutOfRange { col: 0 },
        Error::Interior { cause: cause() },
        Error::Enqueued { call: 0, cause: cause() },
        Error::Instances { failed: 1, first: 0, cause: cause() },
    ];
    let resource = vec![
        Error::Unavailable("no driver".into()),
        Error::OutOfMemory { memory: Memory::Host, needed: 2, free: Some(1) },
    ];
    for (kind, errors) in [
        (ErrorKind::Input, input),
        (ErrorKind::Numerical, numerical),
        (ErrorKind::Resource, resource),
        (ErrorKind::Cancelled, vec![Error::Cancelled]),
    ] {
        for error in errors {
            assert!(error.kind() == kind && !error.to_string().is_empty(), "{error:?}");
        }
    }
    assert!(matches!(
        Error::NotSymmetric { row: 4, col: 0 }.counted_from_one(),
        Error::NotSymmetric { row: 5, col: 1 }
    ));
    Ok(())
}
