# Completions for zsh.

function completer(text) {
	if (choices(text))
		return "(" choices(text) ")"
	return is_file(text) ? "_files" : is_folder(text) ? "_files -/" : is_process(text) ? "_pids" : " "
}

END {
	print "#compdef takibi"
	print "if ((CURRENT == 2)); then\n\tlocal -a names=("
	for (c = 1; c <= commands; c++)
		print "\t\t" quoted(name[c] ":" purpose[c])
	print "\t)\n\t_describe command names\n\treturn\nfi"
	print "local end=${words[(i)--]}"
	print "if ((end < CURRENT)); then\n\tshift $end words\n\t((CURRENT -= end))\n\t_normal\n\treturn\nfi"
	print "shift words\n((CURRENT--))\ncase $words[1] in"
	for (c = 1; c <= commands; c++) {
		print name[c] ") _arguments -s \\"
		for (o = 1; o <= options[c]; o++) {
			rest = "[" escaped(help[c, o], "[]:", "\\") "]"
			if (argument[c, o])
				rest = rest ":" escaped(argument[c, o], ":", "\\") ":" completer(argument[c, o])
			print "\t" quoted("*--" long[c, o] rest) " \\"
			if (letter[c, o])
				print "\t" quoted("*-" letter[c, o] rest) " \\"
		}
		print "\t'*:file:_files' ;;"
	}
	print "esac"
}
