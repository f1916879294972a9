"""PHP: Composer and PHPUnit."""
