# frozen_string_literal: true

require_relative "clock"

def two_lines(size)
  first = second = 0
  first += 1 while first < size # 75%
  size /= 3
  second += 1 while second < size # 25%
  first + second
end

Clock.repeat { two_lines(rand(3000..9000)) }
