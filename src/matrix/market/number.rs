//! Numbers to and from text. A parser's error completes a sentence such as "the value `1,5` ...".

use std::io::{self, Write};

use crate::{Complex64, MAX_SIZE};

/// A number of rows, columns or entries.
pub fn parse_size(word: &[u8]) -> Result<usize, String> {
    match parse_natural(word)? {
        size @ ..=MAX_SIZE => Ok(size),
        _ => Err(format!("is above the limit of {MAX_SIZE}")),
    }
}

/// One of the indices 1 to `size`, counted from 0 instead.
pub fn parse_index(word: &[u8], size: usize) -> Result<usize, String> {
    match parse_natural(word)? {
        0 => Err("is out of range: the format counts from 1, not from 0".into()),
        index if index > size => Err(format!("is out of range: the size line gives only {size}")),
        index => Ok(index - 1),
    }
}

/// Parses a whole number. One that overflows saturates, which leaves it above every limit.
fn parse_natural(word: &[u8]) -> Result<usize, String> {
    let digits = match word {
        [b'-', b'0'..=b'9', ..] => return Err("is negative".into()),
        [b'+', digits @ ..] if !digits.is_empty() => digits,
        digits => digits,
    };
    let mut number = 0_usize;
    for &digit in digits {
        if !digit.is_ascii_digit() {
            let hint = if digit == b',' { ": separate numbers with blanks, not commas" } else { "" };
            return Err(format!("is not a whole number in plain digits{hint}"));
        }
        number = number.saturating_mul(10).saturating_add(usize::from(digit - b'0'));
    }
    Ok(number)
}

/// The nearest double. `scratch` holds a Fortran `1.5D+03` or `0.1-100` while it is respelled.
#[inline]
pub fn parse_real(word: &[u8], scratch: &mut Vec<u8>) -> Result<f64, String> {
    let parse = |text: &[u8]| fast_float2::parse::<f64, _>(text).ok();
    let value = parse(word).or_else(|| {
        scratch.clear();
        scratch.extend(word.iter().map(|&byte| if matches!(byte, b'd' | b'D') { b'e' } else { byte }));
        // Fortran drops the letter to make room for a third digit.
        if let [mantissa @ .., b'+' | b'-', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] = word
            && mantissa.contains(&b'.')
            && !scratch.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'))
        {
            scratch.insert(mantissa.len(), b'e');
        }
        parse(scratch)
    });
    match value {
        Some(value) if value.is_infinite() && word.iter().any(u8::is_ascii_digit) => {
            Err("overflows double precision".into())
        }
        Some(value) => Ok(value),
        None if is_error_cell(word) => Err("is a spreadsheet's error, and not a number".into()),
        None if word.contains(&b',') => Err("has a comma: write a decimal point, and blanks between numbers".into()),
        None if !word.is_ascii() => Err("has a character that is not ASCII, such as a typeset minus or blank".into()),
        None => Err("is not a number".into()),
    }
}

/// A number such as `1.5-2i`, `2i` or `(1.5-2j)`, as MATLAB and NumPy write them.
pub fn parse_complex(word: &[u8], scratch: &mut Vec<u8>) -> Option<Complex64> {
    let bare = word.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")")).unwrap_or(word);
    let [parts @ .., b'i' | b'j' | b'I' | b'J'] = bare else { return None };
    let starts_part = |pair: &[u8]| matches!(pair[1], b'+' | b'-') && !b"eEdD".contains(&pair[0]);
    let (re, im) = parts.windows(2).position(starts_part).map_or((&b"0"[..], parts), |last| parts.split_at(last + 1));
    // NumPy has written `1+-2j`.
    let im = im.strip_prefix(b"+").unwrap_or(im);
    Some(Complex64::new(parse_real(re, scratch).ok()?, parse_real(im, scratch).ok()?))
}

/// A complex number as Octave and Fortran write it: `(1.5,-2)`.
pub fn parse_pair(word: &[u8], scratch: &mut Vec<u8>) -> Result<Complex64, String> {
    let inner = word.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")")).unwrap_or_default();
    let comma = inner.iter().position(|&byte| byte == b',').ok_or("is not a pair such as `(1.5,-2)`")?;
    Ok(Complex64::new(parse_real(&inner[..comma], scratch)?, parse_real(&inner[comma + 1..], scratch)?))
}

/// Whether a text starts with what a spreadsheet shows for a failed formula. The list has the English forms, and the usual
/// ones in German, French, Spanish, Italian, Portuguese and Dutch.
pub fn is_error_cell(text: &[u8]) -> bool {
    const ERRORS: &str = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! #GETTING_DATA \
        #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN! \
        #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¿NOMBRE? #¡NUM! #VALORE! #RIF! \
        #NOME? #VALOR! #NÚM! #N/B #DEEL/0! #WAARDE! #VERW! #NAAM? #GETAL!";
    let cell = text.split(|&byte| byte.is_ascii_whitespace() || b",;\"".contains(&byte)).next().unwrap_or_default();
    cell.len() > 2 && ERRORS.split(' ').any(|known| cell.eq_ignore_ascii_case(known.as_bytes()))
}

/// A whole number, however it is spelled: `12`, `12.0` or `1.2e1`.
#[inline]
pub fn parse_integer(word: &[u8], scratch: &mut Vec<u8>) -> Result<f64, String> {
    match parse_real(word, scratch)? {
        value if is_integer(value) => Ok(value),
        _ => Err("is not a whole number, but the banner says `integer`".into()),
    }
}

/// Takes a valid index in plain digits, and the blanks after it, off the start of a text.
#[inline(always)]
pub fn take_index(text: &mut &[u8], size: usize) -> Option<usize> {
    let (mut index, mut len) = (0_u64, 0);
    // More digits than the largest size has are left to the caller.
    while let Some(digit @ 0..=9) = text[..text.len().min(10)].get(len).map(|byte| byte.wrapping_sub(b'0')) {
        (index, len) = (10 * index + u64::from(digit), len + 1);
    }
    end_word(text, len)?;
    (1..=size as u64).contains(&index).then(|| index as usize - 1)
}

/// Takes a finite number without Fortran's exponent, and the blanks after it, off the start of a text.
#[inline(always)]
pub fn take_real(text: &mut &[u8]) -> Option<f64> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(*text).ok()?;
    end_word(text, len)?;
    value.is_finite().then_some(value)
}

#[inline(always)]
fn end_word(text: &mut &[u8], len: usize) -> Option<()> {
    *text = text.get(len..).filter(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))?;
    while let [b' ' | b'\t', rest @ ..] = *text {
        *text = rest;
    }
    Some(())
}

#[inline]
pub fn is_integer(value: f64) -> bool {
    value.fract() == 0.0
}

/// The fewest digits that read back to the same bits, with an exponent in place of a long run of zeros.
pub fn write_real(text: &mut impl Write, value: f64) -> io::Result<()> {
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        write!(text, "{value}")
    } else {
        write!(text, "{value:e}")
    }
}
