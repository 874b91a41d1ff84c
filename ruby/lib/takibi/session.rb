# frozen_string_literal: true

require_relative "family"
require_relative "notes"
require_relative "options"
require_relative "saving"

module Takibi
  # One recording of this process: by the core's sampler where that can be, or else by a tally.
  class Session
    # There, a hook on the collector slows every allocation, and crashes a Ractor that is starting
    # (Ruby's bug 18464).
    HOOKS_HARM = (RUBY_VERSION.split(".").map(&:to_i) <=> [3, 3]).negative?

    # The first of a family gathers the others' recordings, and writes `out:`.
    def initialize(options, family, is_first)
      @options = options
      @family = family
      @is_first = is_first
    end

    def marks? = @options.markers?

    def start
      check_ractors
      @file = @family&.join unless @is_first
      @native = @options.native(@file ? @file.fileno : -1)
      start_sampler or start_tally
      started = self
    ensure
      abandon unless started
    end

    # Returns the recording, or nil if it went into a folder.
    def stop
      bytes = @tally ? stop_tally : Sampler.watch(false, false).stop
      @file&.close
      return bytes unless bytes && @is_first

      bytes = Recording.merge([bytes, *@family.gather]) if @family
      Saving.write(bytes, @options.out, @options.format) if @options.out
      bytes
    end

    def before_fork
      @family ||= Family.create unless @options.continuous?
    rescue SystemCallError => e
      warn "takibi: forked children are left out of the profile: #{e.message}"
    end

    # In the child: lets go of the parent's recording, and returns one that has not started.
    def after_fork(parent_exits)
      @tally ? @tally.halt : Sampler.watch(false, false)
      Notes.tally = nil
      @file&.close
      Session.new(@options, @family, @is_first && parent_exits)
    end

    def before_ractor
      return Sampler.watch(false, marks?) unless @tally
      return unless @options.mode == :allocations

      @tally.halt
      warn "takibi: #{ractor_trouble}, so the profile ends here"
    end

    private

    def harms_ractors? = HOOKS_HARM && Ractor.count > 1
    def ractor_trouble = "before Ruby 3.3, allocations cannot be traced beside Ractors"

    def check_ractors
      raise Error, ractor_trouble if @options.mode == :allocations && harms_ractors?
    end

    # Undoes as much as a start that failed had done.
    def abandon
      @roller&.kill&.join
      @tally&.halt
      Notes.tally = nil
      Sampler.watch(false, false).stop if @is_sampling
    ensure
      @file&.close
    end

    def start_sampler
      @is_sampling = @options.mode == :time && Sampler.start(@native)
      return false unless @is_sampling

      Sampler.watch(HOOKS_HARM ? @options.dear_markers? && !harms_ractors? : marks?, marks?)
      Notes.repeat_labels
      true
    end

    def start_tally
      if @options.continuous?
        @native[:labels] = ["host=#{File.read("/proc/sys/kernel/hostname").chomp}",
                            "service=#{File.read("/proc/self/comm").chomp}", *@native[:labels]]
        @roller = Thread.new { loop { roll } }
        @roller.name = "takibi-recorder"
      end
      renew_tally
    end

    def renew_tally
      Notes.tally = @tally = Tally.new.public_send(@options.mode, @native)
      Notes.repeat_labels
    end

    # Its thread inherits a start's deafness to interrupts, so it is killed only as it sleeps.
    def roll
      Thread.handle_interrupt(Object => :immediate) { sleep @options.every }
      bytes = @tally.stop
      renew_tally
      Recording.store(bytes, @native)
    rescue Error => e
      warn "takibi: #{e.message}"
    end

    def stop_tally
      @roller&.kill&.join
      bytes = @tally.stop
      Notes.tally = nil
      @file&.write(bytes)
      return bytes unless @options.continuous?

      Recording.store(bytes, @native)
      nil
    end
  end

  private_constant :Session
end
