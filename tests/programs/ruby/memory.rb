# frozen_string_literal: true

# memory.rb NAME: one way of using memory. With the gem loaded, it records itself.
module Memory
  MIB = 1 << 20
  KEPT = [] # rubocop:disable Style/MutableConstant
  Thing = Class.new

  class << self
    def profile(mode: :memory, &block)
      return yield unless defined?(Takibi)

      Takibi.profile(mode:, memory_interval: 16 * 1024, out: "takibi.tkb", &block)
    end

    def keep(mib) = KEPT << ("x" * (mib * MIB))
    def drop(mib) = ("x" * (mib * MIB)).size
    # Ruby takes any word on a thread's stack for a reference.
    def apart(&) = Thread.new(&).join
    def things = 100_000.times { Thing.new }
    def hoard = Burner.hoard(20 * MIB)

    def classes
      profile do
        require "burner"
        hoard
        keep(10)
        apart { drop(30) }
        KEPT << Array.new(MIB)
        things
      end
    end

    def forks
      profile do
        keep(10)
        Process.wait(fork { keep(3) && apart { drop(5) } })
      end
    end

    def twice
      profile { keep(3) }
      puts profile { KEPT.clear && keep(10) }.to_s(event: :live)
    end

    def beside_time
      GC.auto_compact = true
      profile(mode: %i[time memory]) do
        threads = Array.new(4) { Thread.new { things && keep(1) && things } }
        3.times { Fiber.new { keep(2) && GC.compact }.resume }
        threads.each(&:join)
      end
    end

    def ractors
      Warning[:experimental] = false
      profile do
        things
        others = Array.new(2) { Ractor.new { Memory.things && GC.start } }
        others.each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
        keep(10)
      end
    end
  end
end

Memory.public_send(ARGV.first)
