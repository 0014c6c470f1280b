# Turns scenarios/algorithms.csv into the macros that provider.h describes.
function fail(problem) {
    printf "%s:%d: %s\n", FILENAME, FNR, problem > "/dev/stderr"
    failed = 1
    exit 1
}

function field(name, pattern) {
    if ($column[name] !~ pattern)
        fail("the " name " \"" $column[name] "\" is not valid; see docs/guides/algorithms.md")
    return $column[name]
}

function new_code_point(kind,    text) {
    text = field("code_point", "^0x[0-9a-f][0-9a-f][0-9a-f][0-9a-f]$")
    if (seen[kind, text]++)
        fail("the code point " text " is used twice")
    return text
}

BEGIN {
    FS = ","
    NAME = "^[A-Za-z0-9_]+$"
    OID = "^[0-2]([.][0-9]+)+$"
}

{ sub(/\r$/, "") }

FNR == 1 {
    for (i = 1; i <= NF; i++)
        column[$i] = i
    columns = NF
    next
}

NF == 0 { next }

NF != columns { fail("expected " columns " fields; a field cannot hold a comma") }

$column["family"] == "slhdsa" {
    wrapped_rows = wrapped_rows sprintf(" \\\n    {.name = \"%s\", .key_type = \"%s\", .oid = \"%s\", .code_point = %s, .nist_level = %s},",
        field("name", NAME), field("key_type", "^[-A-Za-z0-9]+$"), field("oid", OID), new_code_point("sig"), field("nist_level", "^[1-5]$"))
    each["wrapped"] = each["wrapped"] sprintf(" \\\n    X(%d)", wrapped++)
}

$column["source"] ~ /^(provider|own)$/ && $column["unsupported"] == "" {
    kind = field("kind", "^(kem|sig)$")
    name = field("name", NAME)
    oid = field("oid", kind == "sig" ? OID : "^$")
    code_point = new_code_point(kind)
    is_own = $column["source"] == "own"
    liboqs_name = is_own ? "own" : field("liboqs_name", "^[-+A-Za-z0-9]+$")
    classical = field("classical", "^(p256|p384|p521|" (kind == "sig" ? "rsa3072" : "x25519|x448") ")?$")

    row = sprintf(".name = \"%s\", .liboqs_name = \"%s\", .code_point = %s", name, liboqs_name, code_point)
    if (oid != "")
        row = row ", .oid = \"" oid "\""
    if (classical != "")
        row = row ", .classical = &classical_" classical
    if (liboqs_name ~ /^ML-KEM/ && classical ~ /^x/)
        row = row ", .post_quantum_first = true"
    if (is_own || liboqs_name ~ /^Falcon-[0-9]/)
        row = row ", .signature_varies = true"
    count++
    kinds[count] = kind
    names[count] = name (oid == "" ? "" : ":" oid)
    initialisers[count] = row
    is_slow[count] = $column["family"] ~ /^(sphincs|cross|uov)$/
}

function append(slow,    i) {
    for (i = 1; i <= count; i++) {
        if (is_slow[i] != slow)
            continue
        rows = rows " \\\n    {" initialisers[i] "},"
        each[kinds[i]] = each[kinds[i]] sprintf(" \\\n    X(%d, \"%s\")", appended++, names[i])
    }
}

END {
    if (failed)
        exit 1
    # In every handshake, libssl walks the signatures by name until it meets the certificate's.
    # The long walks go to the families that cost most anyway.
    append(0)
    append(1)
    print "/* Generated from algorithms.csv by table.awk. */"
    print "#define ALGORITHM_COUNT " count
    print "#define ALGORITHM_ROWS" rows
    print "#define EACH_KEM(X)" each["kem"]
    print "#define EACH_SIG(X)" each["sig"]
    print "#define WRAPPED_COUNT " wrapped + 0
    print "#define WRAPPED_ROWS" wrapped_rows
    print "#define EACH_WRAPPED(X)" each["wrapped"]
}
