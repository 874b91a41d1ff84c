# frozen_string_literal: true

require_relative "family"
require_relative "notes"
require_relative "options"
require_relative "saving"

module Takibi
  # One recording of this process.
  class Session
    # There, a hook on the collector slows every allocation, and crashes a Ractor that is starting
    # (Ruby's bug 18464).
    HOOKS_HARM = (RUBY_VERSION.split(".").map(&:to_i) <=> [3, 3]).negative?

    # How the paths of the gem's own files start. Their calls and allocations are left out.
    OWN_FOLDER = __dir__.freeze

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
      start_sampler(@options.native(@file ? @file.fileno : -1).merge(own_folder: OWN_FOLDER))
      Notes.repeat_labels
      started = self
    ensure
      abandon unless started
    end

    # Returns the recording, or nil if it went into a folder.
    def stop
      bytes = Sampler.watch(false, false).stop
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
      Sampler.watch(false, false).forget
      @file&.close
      Session.new(@options, @family, @is_first && parent_exits)
    end

    def before_ractor
      Sampler.watch(false, @marks_the_vm)
      return unless @options.records?(:allocations)

      Sampler.stop_counting
      warn "takibi: #{ractor_trouble}, so no more are counted"
    end

    private

    def harms_ractors? = HOOKS_HARM && Ractor.count > 1
    def ractor_trouble = "before Ruby 3.3, allocations cannot be traced beside Ractors"

    def check_ractors
      if @options.records?(:memory) && Ractor.count > 1
        raise Error, "memory cannot be followed beside Ractors"
      end
      raise Error, ractor_trouble if @options.records?(:allocations) && harms_ractors?
    end

    # Undoes as much as a start that failed had done.
    def abandon
      Sampler.watch(false, false).stop if @is_sampling
    ensure
      @file&.close
    end

    # A Ruby whose frames the core cannot read gets the ticker, and no markers of its own.
    def start_sampler(native)
      is_known = Sampler.start(native)
      @is_sampling = is_known || Sampler.start(native.merge(ticker: true))
      @marks_the_vm = is_known && marks?
      may_watch_gc = !HOOKS_HARM || (@options.dear_markers? && !harms_ractors?)
      Sampler.watch(@marks_the_vm && may_watch_gc, @marks_the_vm)
    end
  end

  private_constant :Session
end
