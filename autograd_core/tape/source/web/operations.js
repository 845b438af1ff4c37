// The forward value of each row of the rule table, by IEEE's rules. Derivatives are not here:
// Python writes them into the source from the table itself.

// erf(x) = 2/√π · exp(−x²) · Σ 2ⁿ x²ⁿ⁺¹ / (1·3···(2n+1)). No term is negative, so none cancel.
function erfBySeries(x) {
  let sum = x;
  for (let n = 1, term = x; Math.abs(term) > 1e-17 * Math.abs(sum); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

// Laplace's continued fraction, for x ≥ 1, where 1 − erf(x) would lose its digits.
function erfcByFraction(x) {
  let tail = x;
  for (let n = 250; n > 0; n--) tail = x + n / 2 / tail;
  return Math.exp(-x * x) / (Math.sqrt(Math.PI) * tail);
}

export const op = {
  ...Object.fromEntries(
    "abs sqrt hypot exp expm1 log log1p sin cos tan asin acos atan atan2 sinh cosh tanh"
      .concat(" log2 log10 cbrt floor ceil trunc")
      .split(" ")
      .map((name) => [name, Math[name]]),
  ),
  arcsinh: Math.asinh,
  arccosh: Math.acosh,
  arctanh: Math.atanh,
  // Math.round sends a half up, and not to the even neighbour.
  rint: (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
  fmod: (a, b) => a % b,
  copysign: (x, y) => (y < 0 || Object.is(y, -0) ? -Math.abs(x) : Math.abs(x)),
  chain: (a, b) => (a === 0 || b === 0 ? 0 : a * b),
  // JavaScript gives NaN for 1 ** NaN and (±1) ** ∞, where C gives 1.
  pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  erf: (x) => (Math.abs(x) < 1 ? erfBySeries(x) : Math.sign(x) * (1 - erfcByFraction(Math.abs(x)))),
  erfc: (x) => (x >= 1 ? erfcByFraction(x) : 1 - op.erf(x)),
  sigmoid(x) {
    const small = Math.exp(-Math.abs(x));
    return (x < 0 ? small : 1) / (1 + small);
  },
  softplus: (x) => (x < 0 ? 0 : x) + Math.log1p(Math.exp(-Math.abs(x))),
  wins: (a, b) => (a > b ? 1 : a < b ? 0 : a === b ? 0.5 : NaN),
  step: (x) => (x > 0 ? 1 : x <= 0 ? 0 : x),
  relu: (x) => (x <= 0 ? 0 : x),
  maximum: (a, b) => (a > b || Number.isNaN(a) ? a : b),
  minimum: (a, b) => (a < b || Number.isNaN(a) ? a : b),
  where: (condition, a, b) => (condition !== 0 ? a : b),
  lt: (a, b) => Number(a < b),
  le: (a, b) => Number(a <= b),
  eq: (a, b) => Number(a === b),
  ne: (a, b) => Number(a !== b),
};
