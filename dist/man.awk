# The manual page.

function roff(text) {
	text = escaped(text, "-", "\\")
	gsub(/\n'/, "\n\\\\\\&'", text)
	return text ~ /^['.]/ ? "\\&" text : text
}

END {
	print ".TH TAKIBI 1 \"\" \"takibi " version "\" \"User Commands\""
	print ".SH NAME\ntakibi \\- a sampling profiler for native, Ruby and Java programs"
	print ".SH SYNOPSIS\n.B takibi\n.I COMMAND\n.RI [ OPTIONS ]"
	print ".SH DESCRIPTION"
	print "takibi turns a running program into a flame graph, with no rebuild and no restart."
	print ".B takibi \\-\\-version\nprints its version."
	print ".SH COMMANDS"
	for (c = 1; c <= commands; c++) {
		printf ".SS %s\n.nf\n%s.fi\n.PP\n%s", name[c], roff(usage[c]), roff(about[c])
		for (o = 1; o <= options[c]; o++)
			printf ".TP\n\\fB%s\\-\\-%s\\fR \\fI%s\\fR\n%s\n", letter[c, o] ? "\\-" letter[c, o] ", " : "",
				roff(long[c, o]), roff(argument[c, o]), roff(help[c, o])
		printf ".PP\nFor example:\n.RS\n.nf\n%s.fi\n.RE\n", roff(examples[c])
	}
	print ".SH EXIT STATUS"
	print "\\fBrecord\\fR and \\fBagent\\fR exit with the command's status, with 125 if takibi failed, and with"
	print "126 or 127 if the command could not be run. The others exit with 1 after a failure, and with 2"
	print "for a wrong command line. \\fBdiff \\-\\-fail\\-above\\fR exits with 3 when it trips."
	print ".SH SEE ALSO\nThe manual, in\n.IR share/doc/takibi/docs ."
}
