# Reads what tools/describe prints, for the END block of the program that follows this one.
#
# For each command c up to `commands`: name[c], purpose[c], usage[c], about[c] and examples[c].
# For each of its options o up to options[c]: letter[c, o], long[c, o], argument[c, o] and help[c, o].

NR == 1 { version = $2; next }
/^Command: / {
	name[++commands] = $2
	purpose[commands] = substr($0, length($1 $2) + 3)
	part = "usage"
	next
}
/^Options:$/ { part = "options"; next }
/^Examples:$/ { part = "examples"; next }
/^$/ { if (part == "usage") part = "about"; next }
part == "usage" { usage[commands] = usage[commands] substr($0, 8) "\n" }
part == "about" { about[commands] = about[commands] $0 "\n" }
part == "examples" { examples[commands] = examples[commands] substr($0, 3) "\n" }
part == "options" {
	key = commands SUBSEP (++options[commands])
	letter[key] = substr($0, 3, 1) == "-" ? substr($0, 4, 1) : ""
	rest = substr($0, 9)
	long[key] = substr(rest, 1, index(rest, " ") - 1)
	rest = substr(rest, length(long[key]) + 2)
	argument[key] = substr(rest, 1, index(rest, " ") - 1)
	help[key] = substr(rest, length(argument[key]) + 1)
	sub(/^ +/, "", help[key])
}

# The words that an argument may be, with spaces between them, or "".
function choices(text) {
	if (text !~ /^[a-z|]+$/)
		return ""
	gsub(/\|/, " ", text)
	return text
}

function is_folder(text) { return text == "DIR" }
function is_file(text) { return text == "FILE" }
function is_process(text) { return text ~ /^PID/ }

# Puts `before` in front of each character that is in `special`.
function escaped(text, special, before,    i, one, result) {
	for (i = 1; i <= length(text); i++) {
		one = substr(text, i, 1)
		result = result (index(special, one) ? before : "") one
	}
	return result
}

# As one word for a shell.
function quoted(text) { return "\"" escaped(text, "\"$\\", "\\") "\"" }
