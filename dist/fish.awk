# Completions for fish.

function completer(text) {
	if (choices(text))
		return " -x -a " quoted(choices(text))
	if (is_folder(text) || is_process(text))
		return " -x -a '(__fish_complete_" (is_folder(text) ? "directories" : "pids") ")'"
	return is_file(text) ? " -r" : text ? " -x" : ""
}

END {
	for (c = 1; c <= commands; c++) {
		print "complete -c takibi -n __fish_use_subcommand -f -a " name[c] " -d " quoted(purpose[c])
		for (o = 1; o <= options[c]; o++)
			printf "complete -c takibi -n '__fish_seen_subcommand_from %s'%s -l %s%s -d %s\n", name[c],
				letter[c, o] ? " -s " letter[c, o] : "", long[c, o], completer(argument[c, o]),
				quoted(help[c, o])
	}
}
