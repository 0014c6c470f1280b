// The chosen host of a bench (see device/model.py), and what the reader has chosen or typed.

const bench = {
  device: null,
  tables: null,
  typed: { power_w: null, radio_uj_per_byte: null },
};

const threeDigits = (value) =>
  value > 0 && value < 0.1
    ? value.toPrecision(2)
    : FIXED[value < 9.995 ? 2 : value < 99.95 ? 1 : 0].format(value);

// As device/rows.py rounds. Each unit is a thousand of the one before. `digits` is a row's: the
// significant digits that its interval supports.
function scaled(value, [unit, ...larger], digits = 3) {
  if (value == null) return EMPTY;
  const short = digits < 3 ? Number(value.toPrecision(digits)) : value;
  if (short >= 999.5 && larger.length) return scaled(short / 1000, larger, digits);
  if (digits >= 3) return `${threeDigits(short)} ${unit}`;
  return `${short.toLocaleString("en", { minimumSignificantDigits: digits, maximumSignificantDigits: digits })} ${unit}`;
}

const duration = (us, digits) => scaled(us, ["µs", "ms", "s"], digits);
const amount = (bytes) =>
  bytes != null && bytes < 1000 ? `${count(bytes)} B` : scaled(bytes && bytes / 1000, ["kB", "MB"]);
// The one way in which an energy becomes text, so that none shows without its basis.
const joules = (uj, basis, digits) =>
  (uj == null ? EMPTY : `${scaled(uj, ["µJ", "mJ", "J"], digits)} (${basis})`);

const measuredRows = () => ["operations", "handshakes", "suites"].flatMap((name) => bench.tables[name]);
// RSA is both a KEM and a signature, under one name.
const fullName = (row) =>
  (row.family === "rsa" ? `${row.name} (${row.kind === "kem" ? "KEM" : "signature"})` : row.name);
const lacks = (column) => measuredRows().every((row) => row[column] == null);

// On a link, a typed radio takes the place of the modem, as `predict --radio` does.
function withTypedRadio(row) {
  const radio = bench.typed.radio_uj_per_byte;
  const lacking = row.radio_estimate_uj === null && row.size_bytes != null;
  const bytes = row.moved_bytes ?? (lacking ? row.sent_bytes + row.received_bytes : null);
  return radio == null || bytes == null ? row : { ...row, radio_estimate_uj: radio * bytes };
}

// With the estimates that follow from what the reader typed. They replace no figure of the bench's.
function withEstimates(row) {
  const power = bench.typed.power_w;
  if (power == null || row.energy_uj != null || row.mean_us == null) return withTypedRadio(row);
  const energy_note = `${power} W, as typed, times the mean time`;
  return withTypedRadio({ ...row, energy_uj: power * row.mean_us, energy_basis: "estimate", energy_note });
}

// What the estimates rest on, which a picture of them must not travel without.
function assumptions() {
  const { power_w: power, radio_uj_per_byte: radio } = bench.typed;
  const typed = [power != null && `${power} W of computation`, radio != null && `${radio} µJ for each byte`]
    .filter(Boolean).join(" and ");
  return [bench.device.estimates, typed && `The reader assumed ${typed}.`].filter(Boolean).join(" ");
}

const shownRows = (name) => bench.tables[name].filter(passes).map(withEstimates);

// `change` gets null for an empty field, and for one that holds no number from `min` up.
function numberField(label, name, value, change, min = 0) {
  const input = ({ target }) =>
    change(target.value !== "" && target.validity.valid ? target.valueAsNumber : null);
  const field = element("input", { type: "number", min, step: "any", name, value, input });
  return element("label", {}, label, field);
}
