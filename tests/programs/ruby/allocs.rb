# frozen_string_literal: true

# As allocs.c, with objects, arrays and strings. With "gem" after the size, it records itself.
require "json"
require "objspace"

Point = Class.new
MIB = 1 << 20

def allocate(wanted, keeps_one_in, kept)
  allocated = live = calls = 0
  while allocated < wanted
    object = yield calls
    size = ObjectSpace.memsize_of(object)
    allocated += size
    live += size if (calls % keeps_one_in).zero? && (kept[calls / keeps_one_in] = object)
    calls += 1
  end
  [allocated, live]
end

def tiny(wanted, kept) = allocate(wanted, 13, kept) { Point.new }
def medium(wanted, kept) = allocate(wanted, 7, kept) { |calls| [nil] * (512 << (calls % 6)) }
def huge(wanted, kept) = allocate(wanted, 11, kept) { |calls| "x" * ((MIB / 2) << (calls % 6)) }

bytes = Integer(ARGV[0]) * MIB
KEPT = Array.new(3) { Array.new((bytes / 500) + 1) }
if ARGV[1] == "gem"
  require "takibi"
  Takibi.start(mode: :memory, memory_interval: Integer(ARGV[2]), out: "takibi.tkb")
end
results = { "Object#tiny" => tiny(bytes, KEPT[0]), "Object#medium" => medium(2 * bytes, KEPT[1]) }
GC.compact
results["Object#huge"] = huge(3 * bytes, KEPT[2])
Takibi.stop if ARGV[1] == "gem"
puts JSON.generate(alloc: results.transform_values(&:first), live: results.transform_values(&:last))
