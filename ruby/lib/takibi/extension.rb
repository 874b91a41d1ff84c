# frozen_string_literal: true

require "takibi/takibi"

# What the extension defines is finished here.
module Takibi
  class Error < StandardError; end

  # A process makes one profile at a time.
  class AlreadyRunning < Error; end

  # There is no profile to stop.
  class NotRunning < Error; end

  private_constant :Sampler, :Recording
end
