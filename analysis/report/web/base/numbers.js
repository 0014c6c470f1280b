// Figures as text.

const EMPTY = "–";

const decimals = (least, most) =>
  new Intl.NumberFormat("en", { minimumFractionDigits: least, maximumFractionDigits: most });
const COUNT = decimals(0, 1);
const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const FIXED = [0, 1, 2, 3].map((digits) => decimals(digits, digits));

const count = (value) => (value == null ? EMPTY : COUNT.format(value));
const ms = (value) =>
  value == null ? EMPTY : FIXED[value < 10 ? 3 : value < 100 ? 2 : 1].format(value);
const signed = (value) => (value != null && value >= 0 ? `+${count(value)}` : count(value).replace("-", "−"));
const percent = (share) => (share == null ? EMPTY : `${FIXED[0].format(100 * share)} %`);
const estimate = (bytes) => (bytes == null ? EMPTY : `about ${count(bytes)}`);
const wholeBytes = (mean) => count(mean && Math.round(mean));
const sentence = (words) => words && `${words[0].toUpperCase()}${words.slice(1)}.`;
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// A cell's times come as text, rounded by their intervals in times.py.
const timeText = (cell, column) => cell[`${column}_text`] ?? EMPTY;
const interval = (cell, column) => cell[`${column}_span`] ?? EMPTY;
