# frozen_string_literal: true

require_relative "helper"
require "takibi/sql"

class SqlTest < TakibiTest
  ADAPTERS = ["PostgreSQL", "Mysql2", "SQLite", nil].freeze
  # Each has a secret where some dialect, with some setting, takes it for a value or a comment.
  HIDING = <<~'SQL'.split("\n").map { |line| line.gsub("<NL>", "\n") }
    a = 'it''s secret'
    a = 'it\'s secret' and b = 'secret'
    a = 'ends in \' and b = 'secret'
    a = 'ends in \\' and b = 'secret'
    a = E'\'secret'
    a = _utf8mb4'secret' or b = N'secret' or c = U&'secret'
    a = q'[it's secret]'
    a = $$it's secret$$ and b = 'secret'
    a = $x$ $$ secret $x$
    a = $x$ secret
    a = 'secret
    a /* secret */ b /* it's */ = 'secret'
    a /* /* */ secret */
    a /*! '*/ secret' */
    a -- it's secret<NL>= 'secret'
    a --'<NL>secret'
    a --<NL>'<NL>secret'
    a #> '{<NL>secret}'
    a in (7777, -7777.5, .7777, 1e+7777, 0x7777, x'7777', 0b7777)
  SQL

  def mask(...) = Takibi.const_get(:Sql).mask(...)

  def test_no_value_is_left
    HIDING.product(ADAPTERS) { |sql, adapter| refute_match(/secret|7777/, mask(sql, adapter)) }
    ['a = "secret"', 'a = "\\" secret"', "a # secret"].product(ADAPTERS.drop(1)) do |sql, adapter|
      refute_match(/secret/, mask(sql, adapter))
    end
  end

  def test_names_and_placeholders_stay
    assert_equal 'SELECT "a b", t1.* FROM t1 WHERE c #> ? = $1 AND d IS NULL AND e = ? /* ? */',
                 mask(%(SELECT "a b", t1.* FROM t1 WHERE c #> 'x' = $1 AND d IS NULL ) \
                      "AND e = TRUE /*x*/", "PostgreSQL")
    assert_equal "UPDATE `t2` SET é = ?, b = b-?",
                 mask('UPDATE `t2` SET é = "x", b = b-1', "Mysql2")
    assert_equal 'INSERT INTO "t" ("a","b") VALUES (?, ?) RETURNING "t"."a"',
                 mask(%(INSERT INTO "t" ("a","b") VALUES (1, 'x') RETURNING "t"."a"), "SQLite")
  end

  def test_it_is_masked_before_it_is_cut
    assert_equal "a = ? and b", mask("a = '#{"\xff" * 1_000_000}' and b", nil)
    assert_equal ("?, " * 200)[0, 500], mask("'secret', " * 100_000, nil)
  end
end
