# frozen_string_literal: true

require "strscan"

module Takibi
  # An SQL statement with `?` for each literal, and `/* ? */` for each comment. Where the end of one
  # depends on the dialect or on the server's settings, all the rest is left out. It works on bytes,
  # since a statement can hold binary data.
  class Sql
    LONGEST = 500
    # Of a name that is not quoted.
    LETTER = /[\w$\x80-\xff]/n
    # Names, keywords, operators and placeholders, but no prefix of a string, as in E'' or x''.
    PLAIN = %r{(?:(?!(?:true|false)(?!#{LETTER}))[a-z_\x80-\xff]#{LETTER}*+(?!'|&')|\$\d++|
               [\s(),;=<>!+*%&|^~?:@\[\]{}]|-(?!-)|/(?!\*)|\.(?!\d)){1,#{LONGEST}}}nix
    CONSTANT = /true|false|\.?\d(?:e[+-]\d|[\w.])*+/ni
    # Oracle's q'[...]' ends elsewhere, so that prefix is not among these.
    STRING = /(?:[benx]|u&|_\w++)?'(?:[^']++|'')*+'/ni
    DOUBLE_QUOTED = /"(?:[^"]++|"")*+"/n
    BACKQUOTED = /`(?:[^`]++|``)*+`/n
    DOLLAR_QUOTED = /(\$(?:[a-z_\x80-\xff][\w\x80-\xff]*+)?\$).*?\1/nim
    # Only some dialects nest comments. MySQL runs what is in /*! */, and needs a space after --.
    COMMENT = %r{/\*(?!M?!)(?:(?!/\*).)*?\*/|--(?:[ \t][^\n\r]*+|[^\n\r'"$]*+)(?=\r?\n|\z)}nm
    # What comes before a quoted word that can only be a name.
    BEFORE_NAME = /(?:\.|\b(?:from|join|into|update|table|as|set)\s+|
                   \binto\s+"\w+"\s*\((?:"\w+",\s*)*)\z/nix

    # `adapter` is Active Record's name for the database, or nil.
    def self.mask(statement, adapter) = new(statement, adapter.to_s).mask

    def initialize(statement, adapter)
      @scanner = StringScanner.new(statement.to_s.b)
      @is_postgres = adapter.match?(/\APostg/i)
      @is_mysql = adapter.match?(/mysql|trilogy/i)
      @masked = "".b
    end

    def mask
      until @scanner.eos? || @masked.size > LONGEST
        token = next_token
        @masked << (token || "? ...")
        break unless token
      end
      @masked.force_encoding("UTF-8").scrub[0, LONGEST]
    end

    private

    # What to show of it, or nil if it is in doubt.
    def next_token
      if @scanner.skip(PLAIN) || @scanner.skip(BACKQUOTED) then @scanner.matched
      elsif @scanner.skip(CONSTANT) then "?"
      elsif @scanner.skip(COMMENT) then "/* ? */"
      elsif @is_postgres && @scanner.skip(/#/n) then "#"
      else
        next_quoted
      end
    end

    # A backslash before a quote may escape it, or not.
    def next_quoted
      if @scanner.skip(DOLLAR_QUOTED) then "?"
      elsif @scanner.skip(STRING) then "?" unless @scanner.matched.include?("\\'")
      elsif @scanner.skip(DOUBLE_QUOTED) then name_or_string(@scanner.matched)
      end
    end

    # It is a string in MySQL, and in SQLite unless a column has that name.
    def name_or_string(text)
      return text if @is_postgres
      return if text.include?('\\"')

      is_name = !@is_mysql && text.match?(/\A"\w+"\z/n) &&
                (@scanner.match?(/\./n) || @masked.match?(BEFORE_NAME))
      is_name ? text : "?"
    end
  end

  private_constant :Sql
end
