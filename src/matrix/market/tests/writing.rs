use super::{file, triplets};
use crate::Symmetry::{Hermitian, SkewSymmetric, Symmetric};
use crate::market::{Field, Format};
use crate::{Complex64, Element, Result, Triplets};

fn text(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<String, String> {
    let mut text = Vec::new();
    let outcome = write(&mut text);
    assert_eq!(outcome.is_err(), text.is_empty());
    outcome.map(|()| String::from_utf8(text).unwrap()).map_err(|error| error.to_string())
}

fn coordinate<T: Element>(format: Format, matrix: &Triplets<T>) -> Result<String, String> {
    text(|sink| format.write_to(sink, matrix))
}

fn array<T: Element>(format: Format, [rows, cols]: [usize; 2], values: &[T]) -> Result<String, String> {
    text(|sink| format.write_dense_to(sink, rows, cols, values))
}

#[test]
fn values_take_their_shortest_form() {
    let values = [4.0, -0.0, 0.1, 1e-7, 1e300, 5e-324, f64::NEG_INFINITY, f64::NAN];
    let expected = file("array real general", "4 2\n4\n-0\n0.1\n1e-7\n1e300\n5e-324\n-inf\nNaN\n");
    assert_eq!(array(Format::new(), [4, 2], &values), Ok(expected));
    let expected = file("array integer general", "1 1\n1152921504606846976\n");
    assert_eq!(array(Format::new().field(Field::Integer), [1, 1], &[(1_u64 << 60) as f64]), Ok(expected));
}

#[test]
fn a_symmetry_is_written_as_the_lower_triangle() {
    let format = Format::new();
    let hermitian = triplets([2, 2], Some(Hermitian), &[(0, 1, Complex64::new(1.0, 2.0))]);
    assert_eq!(coordinate(format, &hermitian), Ok(file("coordinate complex hermitian", "2 2 1\n2 1 1 -2\n")));
    assert_eq!(coordinate(format, &hermitian.cast::<f32>()), Ok(file("coordinate real symmetric", "2 2 1\n2 1 1\n")));

    let skew = triplets([3, 3], Some(SkewSymmetric), &[(0, 1, 3.0), (1, 1, 0.0), (2, 0, 4.0)]);
    assert_eq!(coordinate(format, &skew), Ok(file("coordinate real skew-symmetric", "3 3 2\n2 1 -3\n3 1 4\n")));
    let pattern = file("coordinate pattern symmetric", "3 3 2\n2 1\n3 1\n");
    assert_eq!(coordinate(format.field(Field::Pattern), &skew), Ok(pattern));
    let expected = file("array complex skew-symmetric", "2 2\n5 0\n");
    let format = format.field(Field::Complex).symmetry(SkewSymmetric);
    assert_eq!(array(format, [2, 2], &[0.0, 5.0, -5.0, 0.0]), Ok(expected));
}

#[test]
fn a_write_that_would_lose_data_is_refused() {
    let format = Format::new();
    let mut uneven = triplets([2, 2], None, &[(0, 0, 1.0)]);
    uneven.col_indices.clear();
    for (outcome, cause) in [
        (array(format.field(Field::Integer), [1, 1], &[0.5]), "as an integer"),
        (array(format.field(Field::Integer), [1, 1], &[f64::INFINITY]), "as an integer"),
        (array(format.field(Field::Real), [1, 1], &[Complex64::I]), "as a real number"),
        (array(format.field(Field::Pattern), [1, 1], &[1.0]), "array cannot"),
        (array(format, [2, 2], &[1.0]), "expected 4, found 1"),
        (array(format.symmetry(Symmetric), [2, 2], &[1.0, 2.0, 3.0, 4.0]), "does not mirror"),
        (array(format.symmetry(Symmetric), [1, 2], &[1.0, 2.0]), "square"),
        (array(format.symmetry(Hermitian), [1, 1], &[Complex64::I]), "no imaginary part"),
        (coordinate(format, &uneven), "column indices"),
        (coordinate(format, &triplets([2, 2], None, &[(0, 2, 1.0)])), "outside"),
        (coordinate(format, &triplets([2, 2], Some(SkewSymmetric), &[(1, 1, 1.0)])), "must be zero"),
        (coordinate(format, &triplets([2, 2], Some(Symmetric), &[(0, 1, 1.0), (1, 0, 1.0)])), "stores both"),
        (coordinate(format.symmetry(Symmetric), &triplets([2, 2], None, &[(0, 1, 1.0)])), "do not declare"),
    ] {
        assert!(outcome.as_ref().is_err_and(|message| message.contains(cause)), "{cause}: {outcome:?}");
    }
}

#[test]
fn a_full_sink_is_an_error() {
    assert!(Format::new().write_dense_to(&mut [0; 10][..], 1, 1, &[1.0]).is_err());
}
