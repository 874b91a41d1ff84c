# frozen_string_literal: true

require_relative "clock"
require "burner"

# Time in C. Each call outlasts many samples.
class Caller
  def holds = Burner.with_gvl(rand(40_000_000))
  def releases = Burner.without_gvl(rand(20_000_000))
  def yields_through_c = Burner.call_back { innermost }
  def innermost = Burner.with_gvl(rand(10_000_000))

  def stays_in_ruby
    number = rand(500_000)
    number -= 1 while number.positive?
  end
end

work = Caller.new
Clock.repeat do
  Clock.time("Caller#holds") { work.holds }
  Clock.time("Caller#releases") { work.releases }
  Clock.time("Caller#yields_through_c") { work.yields_through_c }
  Clock.time("Caller#stays_in_ruby") { work.stays_in_ruby }
end
