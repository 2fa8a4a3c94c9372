//! Lists of numbers in the fixed columns of a Fortran format such as `(1P,4E20.12)`.

use super::number::parse_real;
use super::scanner::{MAX_LINE, Scanner, quote};
use super::source::words;
use crate::matrix::reserve;
use crate::{Error, Result};

/// The columns of a card that hold data. Its number may follow.
const CARD_COLUMNS: usize = 72;

/// A format of one repeated edit descriptor.
#[derive(Clone, Copy)]
pub struct FortranFormat {
    letter: u8,
    per_line: usize,
    width: usize,
    /// The decimals that Fortran takes a number with no point to have.
    decimals: usize,
    /// The k of `kP`. A number with no exponent was written 10ᵏ times too large.
    scale: i32,
}

impl FortranFormat {
    /// Parses a format without its outer parentheses. That is a list of items, each a number and a letter:
    ///
    /// - `kP`, a scale factor;
    /// - `r(`, which opens a group that is repeated r times;
    /// - `nX`, blanks that belong to each field of such a group;
    /// - exactly one `rIw`, `rEw.d`, `rDw.d`, `rFw.d` or `rGw.d`: r fields of width w with d decimals.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let upper: Vec<_> =
            text.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_uppercase).collect();
        let (rest, mut descriptor) = (&mut &upper[..], None);
        let (mut scale, mut groups, mut blanks) = (0, None, 0);
        while !rest.is_empty() {
            let (negative, number) = (take(rest, b"-"), take_number(rest));
            match *rest.split_off_first()? {
                b',' | b')' if number.is_none() => {}
                b'P' => scale = i32::from(i8::try_from(number?).ok()?) * if negative { -1 } else { 1 },
                b'(' if groups.is_none() => groups = Some(number.unwrap_or(1)),
                b'X' if groups.is_some() => blanks += number.unwrap_or(1),
                letter @ (b'I' | b'E' | b'D' | b'F' | b'G') if descriptor.is_none() => {
                    // `ES` and `EN` are read as `E` is, and so is `E20.12E3`.
                    take(rest, b"SN");
                    let width = take_number(rest)?;
                    let decimals = if take(rest, b".") { take_number(rest)? } else { 0 };
                    take(rest, b"E").then(|| take_number(rest));
                    descriptor = Some((letter, number.unwrap_or(1), width, decimals));
                }
                _ => return None,
            }
        }
        let (letter, repeat, width, decimals) = descriptor.filter(|&(_, repeat, ..)| repeat == 1 || blanks == 0)?;
        let (per_line, width) = (groups.unwrap_or(1) * repeat, width + blanks);
        let format = Self { letter, per_line, width, decimals, scale };
        (1..=MAX_LINE).contains(&per_line.saturating_mul(width)).then_some(format)
    }

    /// Reads `count` numbers, which start on a new line and which messages call `what`.
    pub fn read_list<T>(
        self,
        scanner: &mut Scanner,
        (count, what): (usize, &str),
        mut parse: impl FnMut(&[u8]) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let mut list = Vec::new();
        while list.len() < count {
            let (wanted, found) = (self.per_line.min(count - list.len()), list.len());
            let Some((line, text)) = scanner.next_line()? else {
                return Err(scanner.error(format!("the file ends after {found} of its {count} {what}")));
            };
            let extra = text.get(self.per_line * self.width..CARD_COLUMNS.min(text.len())).unwrap_or_default();
            if !extra.trim_ascii().is_empty() && words(text).count() > wanted {
                return Err(Error::Format { line, cause: format!("the line has more {what} than its format allows") });
            }
            reserve(&mut list, wanted)?;
            for field in self.fields(text, wanted) {
                let value = if field.is_empty() { Err("is blank".into()) } else { parse(field) };
                let cause = |fault| format!("among the {what}, {} {fault}", quote(field));
                list.push(value.map_err(|fault| Error::Format { line, cause: cause(fault) })?);
            }
            scanner.allow_for(wanted);
        }
        Ok(list)
    }

    /// The first `count` fields of a line. Fields may touch, so they are cut by their width. But many programs do not keep
    /// to the width that they declare, so a line with just as many words is taken word by word. SciPy's fields are one short.
    fn fields(self, line: &[u8], count: usize) -> Vec<&[u8]> {
        let words: Vec<_> = words(line).collect();
        let is_split = |word: &&[u8]| word.last().is_some_and(|last| b"EeDd".contains(last));
        if words.len() == count && !words.iter().any(is_split) {
            return words;
        }
        let width = self.width - usize::from(line.trim_ascii_end().len() == count * (self.width - 1));
        let by_width = line.chunks(width).map(<[u8]>::trim_ascii).chain(std::iter::repeat(&[][..]));
        by_width.take(count).collect()
    }

    /// The value of a field. `scratch` is work space.
    pub fn real(self, field: &[u8], scratch: &mut Vec<u8>) -> Result<f64, String> {
        // Old compilers wrote a blank for the plus of an exponent. Any other blank means that two fields were mixed.
        let mut text = field.to_vec();
        if let Some(at) = text.windows(2).position(|pair| b"EeDd".contains(&pair[0]) && pair[1] == b' ') {
            text[at + 1] = b'+';
        }
        let value = parse_real(&text, scratch)?;
        if self.letter != b'I' && self.decimals > 0 && !text.contains(&b'.') && value.is_normal() {
            return Err("has no decimal point, so Fortran and C would read it differently".into());
        }
        let has_exponent = text[1..].iter().any(|byte| b"EeDd+-".contains(byte));
        if self.letter == b'G' && self.scale != 0 && !has_exponent && value.is_normal() {
            return Err(
                "has no exponent under a scaled `G` format, which Fortran writes unscaled but reads scaled".into()
            );
        }
        Ok(if has_exponent || self.letter == b'I' { value } else { value / 10_f64.powi(self.scale) })
    }
}

/// Takes the first byte off a text if it is one of these, and says whether it was.
fn take(text: &mut &[u8], any: &[u8]) -> bool {
    text.first().is_some_and(|byte| any.contains(byte)) && text.split_off_first().is_some()
}

/// Takes a number of up to four digits off the start of a text.
fn take_number(text: &mut &[u8]) -> Option<usize> {
    let len = text.iter().take(4).take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(text.split_off(..len)?).ok()?.parse().ok()
}
