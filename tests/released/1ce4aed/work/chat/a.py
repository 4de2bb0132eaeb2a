print('[31m')
