# Completions for bash.

function completer(text) {
	if (choices(text))
		return "-W " quoted(choices(text))
	if (is_process(text))
		return "-W \"$(cd /proc && echo [0-9]*)\""
	return is_file(text) ? "-f" : is_folder(text) ? "-d" : "-W ''"
}

END {
	print "_takibi() {"
	print "\tlocal word=${COMP_WORDS[COMP_CWORD]} how=(-f) i"
	print "\tfor ((i = 2; i < COMP_CWORD; i++)); do"
	print "\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue"
	print "\t\t((i + 1 < COMP_CWORD)) || how=(-c)"
	print "\t\tmapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$word\")"
	print "\t\treturn"
	print "\tdone"
	print "\tcase \"$COMP_CWORD ${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $word\" in"
	for (c = 1; c <= commands; c++)
		names = names name[c] " "
	print "\t'1 '*) how=(-W '" names "--help --version') ;;"
	for (c = 1; c <= commands; c++) {
		all = ""
		for (o = 1; o <= options[c]; o++) {
			all = all " --" long[c, o]
			if (argument[c, o])
				printf "\t*' %s --%s '*%s) how=(%s) ;;\n", name[c], long[c, o],
					letter[c, o] ? " | *' " name[c] " -" letter[c, o] " '*" : "", completer(argument[c, o])
		}
		printf "\t*[0-9]' %s '*' -'*) how=(-W '%s') ;;\n", name[c], all
	}
	print "\tesac"
	print "\tmapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$word\")"
	print "}"
	print "complete -o filenames -F _takibi takibi"
}
