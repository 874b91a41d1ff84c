# frozen_string_literal: true

require_relative "clock"

def spin
  number = 20_000
  number -= 1 while number.positive?
end

# One chain of calls, through each way of making a method.
module Shop
  # To be included.
  module Mixin
    def mixed_in = Cart.singleton
  end

  # To be inherited from.
  class Base
    def inherited_method = mixed_in
    def overridden = defined_by_block
  end

  # Where most of the chain is.
  class Cart < Base
    include Mixin

    def self.singleton = new.overridden
    def overridden = [1].each_index { super() }
    define_method(:defined_by_block) { nickname }
    def original = 勘定
    alias nickname original

    def 勘定
      raise IOError
    rescue IOError
      ANONYMOUS.first.nameless
    end
  end

  ANONYMOUS = [Class.new { def nameless = spin }.new].freeze
end

Clock.repeat { Shop::Cart.new.inherited_method }
