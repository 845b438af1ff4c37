// Numbers as text.py writes them.

/** Python rounds an exact tie to the even digit, and JavaScript rounds it away from 0. */
function rounded(write, places) {
  const tie = new RegExp(`^(-?\\d+\\.\\d{${places}})50*(e.*)?$`).exec(write(100));
  return tie && /[02468]\.?$/.test(tie[1]) ? tie[1] + (tie[2] ?? "") : write(places);
}

const trimmed = (text) => (text.includes(".") ? text.replace(/\.?0*$/, "") : text);
const fixed = (x, places) => trimmed(rounded((n) => x.toFixed(n), places));

/** `digits` decimal places, or more to keep up to four significant figures of a small number. */
export function number(x, digits = 4) {
  if (Number.isNaN(x)) return "nan";
  if (!Number.isFinite(x)) return x > 0 ? "inf" : "-inf";
  if (x === 0) return "0";
  const size = Math.abs(x);
  if (size >= 1e-5 && size < 1e6) {
    return fixed(x, Math.max(digits, Math.min(digits, 4) - 1 - Math.floor(Math.log10(size))));
  }
  const [mantissa, power] = rounded((n) => x.toExponential(n), digits - 1).split("e");
  if (power > 0 && power < digits) return fixed(x, digits - 1 - power);
  return `${trimmed(mantissa)}e${power[0]}${power.slice(1).padStart(2, "0")}`;
}

/** A number that can stand after an operator. */
export const factor = (x, digits = 4) => (x < 0 ? `(${number(x, digits)})` : number(x, digits));
