-- | Spends its time in two cost centres, one of them three times as long as the other.
module Main (main) where

import Data.List (foldl')

churn :: Integer -> Integer
churn count = foldl' (\total n -> (total * 31 + n) `mod` 1000003) 0 [1 .. count]

main :: IO ()
main = do
  print ({-# SCC "light" #-} churn 2000000)
  print ({-# SCC "heavy" #-} churn 6000000)
