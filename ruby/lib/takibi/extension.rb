# frozen_string_literal: true

require "takibi/takibi"

# What the extension defines is finished here.
module Takibi
  class Error < StandardError; end

  # A process makes one profile at a time.
  class AlreadyRunning < Error; end

  # There is no profile to stop.
  class NotRunning < Error; end

  # Recordings through Ruby's public API. Most of it is in C.
  class Tally
    OWN_FOLDER = File.expand_path("../takibi", __dir__).freeze
    MODULE_TO_S = Module.instance_method(:to_s)

    def self.name_of(owner, method)
      name = MODULE_TO_S.bind_call(owner)
      attached = name[/\A#<Class:([A-Z].*)>\z/, 1]
      return "#{attached}.#{method}" if attached

      name.start_with?("#<") ? method.to_s : "#{name}##{method}"
    end

    def stop = halt.finish(OWN_FOLDER)
  end

  private_constant :Sampler, :Tally, :Recording
end
