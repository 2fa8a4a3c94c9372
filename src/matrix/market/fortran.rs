//! Lists of numbers in the fixed columns of a Fortran format such as `(1P,4E20.12)`.

use super::number::parse_real;
use super::scanner::{MAX_LINE, Scanner, quote};
use crate::matrix::reserve;
use crate::{Error, Result};

/// A format of one repeated edit descriptor.
#[derive(Clone, Copy)]
pub struct FortranFormat {
    per_line: usize,
    width: usize,
    /// Whether a number with no point would be taken to have some decimals.
    implies_point: bool,
    /// The k of `kP`. A number with no exponent was written 10ᵏ times too large.
    scale: i32,
}

impl FortranFormat {
    /// Parses a format without its outer parentheses.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let plain =
            text.iter().filter(|byte| !b" \t(),".contains(byte)).map(|byte| char::from(byte.to_ascii_uppercase()));
        let plain: String = plain.collect();
        let (scale, rest) = plain.split_once('P').unwrap_or(("0", &plain));
        let (repeat, rest) = rest.split_at(rest.find(['I', 'E', 'D', 'F', 'G'])?);
        let sizes = rest.trim_start_matches(char::is_alphabetic).split('E').next()?;
        let (width, decimals) = sizes.split_once('.').unwrap_or((sizes, "0"));
        // In `4(1X,E19.12)` each field starts with a blank.
        let (repeat, blanks) = match repeat.strip_suffix('X') {
            Some(both) if text.contains(&b'(') => both.split_at_checked(both.len().checked_sub(1)?)?,
            _ => (repeat, "0"),
        };
        let count = |digits: &str| digits.parse::<u16>().ok().map(usize::from);
        let (per_line, width) = (if repeat.is_empty() { 1 } else { count(repeat)? }, count(width)? + count(blanks)?);
        let (implies_point, scale) = (count(decimals)? > 0 && !rest.starts_with('I'), scale.parse::<i8>().ok()?.into());
        (1..=MAX_LINE).contains(&(per_line * width)).then_some(Self { per_line, width, implies_point, scale })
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
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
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
        if self.implies_point && !text.contains(&b'.') && value.is_normal() {
            return Err("has no decimal point, so Fortran and C would read it differently".into());
        }
        let has_exponent = text[1..].iter().any(|byte| b"EeDd+-".contains(byte));
        Ok(if has_exponent { value } else { value / 10_f64.powi(self.scale) })
    }
}
