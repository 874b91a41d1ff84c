# frozen_string_literal: true

require_relative "clock"

# One thread, with much garbage.
class Single
  TABLE = (0..999).to_h { |number| ["key #{number}", number] }
  KEYS = TABLE.keys

  def fibonacci(number) = number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
  def computes = rand(1..4).times { fibonacci(20) }
  def allocates = Array.new(rand(5000..20_000)) { |number| [number, +"text"] }
  def looks_up = rand(10..30).times { KEYS.each { |key| TABLE[key] } }
  def self.sorts = KEYS.shuffle.sort_by(&:reverse)
end

single = Single.new
collecting_before = GC.total_time
Clock.repeat do
  Clock.time("Single#computes") { single.computes }
  Clock.time("Single#allocates") { single.allocates }
  Clock.time("Single#looks_up") { single.looks_up }
  Clock.time("Single.sorts") { Single.sorts }
end
Clock.add(:other, "collecting", (GC.total_time - collecting_before) / 1e9)
